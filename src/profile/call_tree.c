#include "profile/call_tree.h"

#include "base/hash.h"
#include "profile/frames.h"

#include <stdlib.h>

static uint32_t append(struct call_tree *tree, uint32_t parent, uint32_t key)
{
    if (ARRAY_PUSH(&tree->nodes, (struct call_node){.parent = parent, .key = key}))
        return (uint32_t)tree->nodes.count - 1;
    tree->failed = true;
    return 0;
}

static bool is_node(const struct call_tree *tree, uint32_t id, uint32_t parent, uint32_t key)
{
    return tree->nodes.items[id].parent == parent && tree->nodes.items[id].key == key;
}

/* As in profile_add_node(), a child that directly follows its parent stays out of the index. */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t key)
{
    if (tree->nodes.count == 0)
        append(tree, 0, 0);
    if (tree->failed)
        return 0;
    if (parent + 1 == tree->nodes.count)
        return append(tree, parent, key);
    if (is_node(tree, parent + 1, parent, key))
        return parent + 1;

    uint64_t hash = hash_mix(0, (uint64_t)parent << 32 | key);
    INDEX_FOR_EACH(id, &tree->index, hash) {
        if (is_node(tree, id, parent, key))
            return id;
    }
    uint32_t id = append(tree, parent, key);
    tree->failed = !id || !index_add(&tree->index, hash, id);
    return tree->failed ? 0 : id;
}

static void add_stack(struct call_tree *tree, const frame_list *frames, int64_t value,
                      unsigned flags)
{
    uint32_t node = 0;
    for (size_t i = 0; i < frames->count; i++) {
        uint32_t name = frames->items[flags & CALL_TREE_BOTTOM_UP ? frames->count - 1 - i : i].name;
        if (node && flags & CALL_TREE_FOLD_RECURSION && tree->nodes.items[node].key == name)
            continue;
        node = call_tree_child(tree, node, name);
        if (!node)
            return;
        tree->nodes.items[node].total += value;
    }
    if (node)
        tree->nodes.items[node].self += value;
}

bool call_tree_build(struct call_tree *tree, const struct profile *profile, uint32_t type,
                     unsigned flags)
{
    frame_list frames = {0};
    for (size_t row = 0; row < profile->rows.count && !tree->failed; row++) {
        int64_t value = profile_values(profile, row)[type];
        if (value == 0)
            continue;
        if (frames_from_root(profile, profile->rows.items[row].stack, &frames))
            add_stack(tree, &frames, value, flags);
        else
            tree->failed = true;
    }
    free(frames.items);
    return !tree->failed;
}

void call_tree_free(struct call_tree *tree)
{
    free(tree->nodes.items);
    index_free(&tree->index);
    *tree = (struct call_tree){0};
}
