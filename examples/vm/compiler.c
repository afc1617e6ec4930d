/* Turns a script into bytecode, and gives each word a name that samples can carry. */
#include "vm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 16 };

struct compiler {
    const char *path;
    struct script *script;
    uint32_t line;
    int32_t size;
    int32_t open[MAX_NESTING]; /* the `if`s and `begin`s that are still to be closed */
    int open_count;
    bool wants_name;
};

static void require(const struct compiler *compiler, bool condition, const char *problem)
{
    if (!condition)
        die("%s:%u: %s", compiler->path, compiler->line, problem);
}

static int32_t emit(struct compiler *compiler, enum opcode opcode, int32_t operand)
{
    require(compiler, compiler->size < MAX_CODE, "too much code");
    require(compiler, compiler->script->word_count > 0, "code outside a word");
    compiler->script->code[compiler->size] = (struct instruction){opcode, operand, compiler->line};
    return compiler->size++;
}

static void open_block(struct compiler *compiler, int32_t instruction)
{
    require(compiler, compiler->open_count < MAX_NESTING, "too deeply nested");
    compiler->open[compiler->open_count++] = instruction;
}

static int32_t close_block(struct compiler *compiler)
{
    require(compiler, compiler->open_count > 0, "nothing to close");
    return compiler->open[--compiler->open_count];
}

static void define(struct compiler *compiler, const char *name)
{
    struct script *script = compiler->script;
    require(compiler, script->word_count < MAX_WORDS, "too many words");
    struct word *word = &script->words[script->word_count++];
    snprintf(word->name, sizeof word->name, "%s", name);
    word->function = lark_function_intern(name, compiler->path, compiler->line);
    word->start = emit(compiler, OP_ENTER, 0);
}

static bool compile_control(struct compiler *compiler, const char *token)
{
    struct script *script = compiler->script;
    if (strcmp(token, ";") == 0) {
        int32_t last = emit(compiler, OP_RETURN, 0);
        script->words[script->word_count - 1].end = last + 1;
    } else if (strcmp(token, "if") == 0) {
        open_block(compiler, emit(compiler, OP_JUMP_IF_ZERO, 0));
    } else if (strcmp(token, "else") == 0) {
        int32_t test = close_block(compiler);
        open_block(compiler, emit(compiler, OP_JUMP, 0));
        script->code[test].operand = compiler->size;
    } else if (strcmp(token, "then") == 0) {
        script->code[close_block(compiler)].operand = compiler->size;
    } else if (strcmp(token, "begin") == 0) {
        open_block(compiler, compiler->size);
    } else if (strcmp(token, "until") == 0) {
        emit(compiler, OP_JUMP_IF_ZERO, close_block(compiler));
    } else {
        return false;
    }
    return true;
}

static void compile_operation(struct compiler *compiler, const char *token)
{
    static const char *const names[] = {
        [OP_DUP] = "dup", [OP_DROP] = "drop",  [OP_SWAP] = "swap", [OP_OVER] = "over",
        [OP_ADD] = "+",   [OP_SUBTRACT] = "-", [OP_LESS] = "<",    [OP_CONS] = "cons",
    };
    for (enum opcode opcode = OP_DUP; opcode <= OP_CONS; opcode++) {
        if (strcmp(token, names[opcode]) == 0) {
            emit(compiler, opcode, 0);
            return;
        }
    }
    for (int32_t word = 0; word < compiler->script->word_count; word++) {
        if (strcmp(token, compiler->script->words[word].name) == 0) {
            emit(compiler, OP_CALL, word);
            return;
        }
    }
    char *end;
    long number = strtol(token, &end, 10);
    require(compiler, !*end && number >= 0 && number <= INT32_MAX / 2, "unknown word");
    emit(compiler, OP_PUSH, (int32_t)number * 2);
}

void compile(const char *path, struct script *out)
{
    LARK_VM_TAG_SCOPE(lark_tag_intern("Compile"));
    FILE *file = fopen(path, "r");
    if (!file)
        die("%s: %m", path);
    struct compiler compiler = {.path = path, .script = out};
    for (char line[256]; fgets(line, sizeof line, file);) {
        compiler.line++;
        char *rest = line;
        for (char *token; (token = strtok_r(rest, " \t\r\n", &rest)) && token[0] != '\\';) {
            if (compiler.wants_name)
                define(&compiler, token);
            else if (token[0] != ':' && !compile_control(&compiler, token))
                compile_operation(&compiler, token);
            compiler.wants_name = token[0] == ':';
        }
    }
    fclose(file);
    for (int32_t word = 0; word < out->word_count; word++)
        require(&compiler, out->words[word].end > 0, "a word has no end");
}
