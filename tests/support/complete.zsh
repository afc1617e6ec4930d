# Usage: zsh -f complete.zsh FUNCTION_FOLDER LINE
# Prints what an interactive zsh offers at the end of LINE, by having it insert every match.
zmodload zsh/zpty
export FUNCTIONS=$1 TERM=dumb
zpty shell zsh -f -i
zpty -w shell 'fpath=($FUNCTIONS $fpath); autoload -U compinit; compinit -u -D
all() { _main_complete; compstate[insert]=all; compstate[list]= }
show() { local -a words=(${(z)BUFFER}); print -r -- "BEG""IN ${words[kept+1,-1]} E""ND" }
keep() { local -a words=(${=BUFFER% *}); kept=$#words }
zle -C all complete-word all; zle -N show; zle -N keep
bindkey "^K" keep "^I" all "^E" show; print "REA""DY"'
zpty -r shell output '*READY*'
zpty -w -n shell "$2"$'\C-k\t\C-e'
zpty -r shell output '*BEGIN*END*'
zpty -d shell
print -r -- ${${output##*BEGIN}%END*}
