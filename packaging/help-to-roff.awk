# Turns one --help text into the body of a manual page.

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    return "\\&" text
}

# Ends the current block, if it is of another kind, and begins one of this kind.
function enter(kind) {
    if (kind == block)
        return
    if (block == "literal")
        print ".fi"
    if (kind == "prose" || kind == "literal")
        print ".PP"
    if (kind == "literal")
        print ".nf"
    block = kind
}

/^$/ { enter(""); next }

/^[A-Z][^.]*:$/ && block == "" {
    enter("heading")
    print ".SS " substr($0, 1, length($0) - 1)
    next
}

# An option or another term, and after two spaces its meaning.
/^  (    )?-/ || /^  +[^ ]+( [^ ]+)?  +[^ ]/ {
    enter("term")
    sub(/^ +/, "")
    gap = index($0 "  ", "  ")
    print ".TP\n\\fB" escaped(substr($0, 1, gap - 1)) "\\fR"
    $0 = substr($0, gap)
}

block == "term" && /^(  |$)/ {
    if (sub(/^ +/, ""))
        print escaped($0)
    next
}

{
    enter(/^( |Usage:)/ ? "literal" : "prose")
    print escaped($0)
}

END { enter("") }
