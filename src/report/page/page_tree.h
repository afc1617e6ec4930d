/* The call tree that the page shows: one node for each distinct path of function names, with
 * inlined frames spelled out and addresses left behind. Several profiles can share one. */
#pragma once

#include "profile/profile.h"

enum page_kind { PAGE_NATIVE, PAGE_MANAGED, PAGE_MARK };

/* The texts belong to the profiles. `file` and `module` are those of the first frame met. */
struct page_function {
    const char *name;
    const char *file;
    const char *module;
    enum page_kind kind;
};

struct page_node {
    uint32_t parent; /* smaller than the node's own id */
    uint32_t function;
    bool inlined; /* in every frame that the node stands for */
};

/* A zeroed tree is empty. Once it has a profile, item 0 of each array is the root's. */
struct page_tree {
    ARRAY(struct page_function) functions;
    ARRAY(struct page_node) nodes;
    ARRAY(uint32_t) row_nodes; /* the stack of each row, profile after profile */

    /* Private. */
    struct index function_index, node_index;
    bool failed;
};

/* `profile` must outlive the tree. False if memory ran out. */
bool page_tree_add(struct page_tree *tree, const struct profile *profile);
void page_tree_free(struct page_tree *tree);
