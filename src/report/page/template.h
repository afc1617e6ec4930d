/* The page before and after its data. bundle.cmake makes both from the files in this folder. */
#pragma once

extern const char page_template_head[];
extern const char page_template_tail[];
