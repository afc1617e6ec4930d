#include "symbols/dwarf_names.h"

#include <dwarf.h>

enum { MAX_REFERENCES = 16, MAX_NESTING = 32 };

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
    return text && *text ? text : NULL;
}

static const char *linkage_name(Dwarf_Die *die)
{
    const char *name = text_of(die, DW_AT_linkage_name);
    return name ? name : text_of(die, DW_AT_MIPS_linkage_name);
}

/* In C a linkage name is an assembler label, such as __GI_memchr, and the plain name is better. */
static const char *mangled_name(Dwarf_Die *die)
{
    const char *name = linkage_name(die);
    return name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R') ? name : NULL;
}

const char *dwarf_names_system(Dwarf_Die *function)
{
    const char *name = linkage_name(function);
    return name ? name : text_of(function, DW_AT_name);
}

void dwarf_names_find_declaration(Dwarf_Die *die)
{
    for (int i = 0; i < MAX_REFERENCES; i++) {
        Dwarf_Attribute reference;
        Dwarf_Die target;
        if ((!dwarf_attr(die, DW_AT_abstract_origin, &reference) &&
             !dwarf_attr(die, DW_AT_specification, &reference)) ||
            !dwarf_formref_die(&reference, &target))
            return;
        *die = target;
    }
}

static bool is_c(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

/* Moves `scope` to its child that holds `die`, or is it. DWARF has no links to parents. */
static bool step_towards(Dwarf_Die *scope, Dwarf_Die *die)
{
    Dwarf_Die child;
    if (dwarf_child(scope, &child) != 0)
        return false;
    do
        *scope = child;
    while (dwarf_siblingof(scope, &child) == 0 && dwarf_dieoffset(&child) <= dwarf_dieoffset(die));
    return true;
}

/* Appends one part of a qualified name, or the whole name if the scope knows it. */
static void append_scope(struct name *name, size_t start, Dwarf_Die *scope)
{
    const char *unnamed;
    switch (dwarf_tag(scope)) {
    case DW_TAG_namespace:
        unnamed = "(anonymous namespace)";
        break;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        unnamed = "{unnamed type}";
        break;
    case DW_TAG_subprogram:
        unnamed = "{unnamed function}";
        break;
    default:
        return;
    }
    const char *mangled = dwarf_tag(scope) == DW_TAG_subprogram ? mangled_name(scope) : NULL;
    const char *plain = text_of(scope, DW_AT_name);
    if (mangled) {
        name_cut(name, start);
        name_append_symbol(name, mangled);
    } else {
        name_append(name, plain ? plain : unnamed);
    }
    name_append(name, "::");
}

/* gcc gives no linkage name to what is private to one file, such as a lambda. */
static void append_scopes(struct name *name, Dwarf_Die declaration)
{
    size_t start = name->size;
    Dwarf_Die scope;
    dwarf_names_find_declaration(&declaration);
    if (!dwarf_diecu(&declaration, &scope, NULL, NULL) || is_c(&scope))
        return;
    for (int depth = 0; depth < MAX_NESTING; depth++) {
        if (!step_towards(&scope, &declaration) || scope.addr == declaration.addr)
            return;
        append_scope(name, start, &scope);
    }
}

void dwarf_names_append(struct name *name, Dwarf_Die *function)
{
    const char *symbol = mangled_name(function);
    const char *plain = text_of(function, DW_AT_name);
    if (!symbol && plain) {
        append_scopes(name, *function);
        name_append(name, plain);
    } else if (symbol || (symbol = linkage_name(function))) {
        name_append_symbol(name, symbol);
    }
}
