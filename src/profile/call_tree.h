/* A tree of calls in which frames that have one key, such as a function's name, are one node.
 * Node 0 is the root above all stacks, and a parent's id is smaller than its child's. A zeroed tree
 * is empty. */
#pragma once

#include "profile/profile.h"

struct call_node {
    uint32_t parent;
    uint32_t key;
    int64_t self;
    int64_t total;
};

struct call_tree {
    ARRAY(struct call_node) nodes;
    struct index index;
    bool failed; /* memory ran out */
};

enum {
    CALL_TREE_BOTTOM_UP = 1,      /* leaves are at the top, and their callers beneath them */
    CALL_TREE_FOLD_RECURSION = 2, /* a function that calls itself stays one node */
};

/* Finds or makes a node. Returns 0 if memory ran out. */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t key);

/* Fills an empty tree with the profile's stacks, keyed by name. False if memory ran out. */
bool call_tree_build(struct call_tree *tree, const struct profile *profile, uint32_t type,
                     unsigned flags);

/* Leaves the tree empty and usable. */
void call_tree_free(struct call_tree *tree);
