"""The bash side of the terminal. All of it works in bash 3.2.

The shell sends these words: `begin` before its first prompt, `idle` or `busy` with each prompt
(`busy` when more input is waiting), `more` with a continuation prompt, `running` as a command
starts (from bash 4.4), and `ended` once it has died.
"""

from rsitax_tui.sandboxes.machine import SCRIPT_START
from rsitax_tui.sandboxes.output import Markers
from rsitax_tui.sandboxes.terminal.transcript import COLUMNS, ROWS

# Without output processing a flood passes the tty in blocks, and not line by line.
LAUNCH = (
    f"{SCRIPT_START}; command -p stty -echo -opost rows {ROWS} cols {COLUMNS}; "
    'PROMPT_COMMAND=$__setup "$BASH" --norc -i 2>&1; eval "$__ended"'
)

# In an image, the start-up files are those of `bash --login` and then ~/.bashrc, as in Harbor.
# Debian's /etc/profile replaces PATH, and so loses what the Dockerfile put there. That is put back,
# behind the folders that the profile put first.
_LOGIN = r"""
if [ -x /bin/bash ]; then export SHELL=/bin/bash; else export SHELL=$BASH; fi
__restore_path() {
    local IFS=: folder lost= front= back= system=
    for folder in $1; do [[ :$PATH: == *:"$folder":* ]] || lost=1; done
    [ "$lost" ] || return 0
    for folder in $PATH; do
        [[ $folder =~ ^(/usr|/usr/local)?/s?bin$ ]] && system=1
        [[ :$1: == *:"$folder":* ]] && continue
        if [ "$system" ]; then back=$back:$folder; else front=$front$folder:; fi
    done
    PATH=$front$1$back
}
__image_path=$PATH; [ -r /etc/profile ] && . /etc/profile </dev/null
__restore_path "$__image_path"; unset -f __restore_path; unset __image_path
if [ -r ~/.bash_profile ]; then . ~/.bash_profile
elif [ -r ~/.bash_login ]; then . ~/.bash_login
elif [ -r ~/.profile ]; then . ~/.profile
fi </dev/null
"""

# Runs before the first prompt. PAGER and EDITOR keep git and others from waiting for a person.
# The words are part of the prompts, which readline prints only once
# it has made the tty ready for input; each prompt puts them back if a script has replaced it.
_SETUP = r"""
export -n PROMPT_COMMAND; unset PROMPT_COMMAND __setup __ended BASH_SILENCE_DEPRECATION_WARNING
PS1='$ '
READ_LOGIN_FILES
[ -r ~/.bashrc ] && . ~/.bashrc </dev/null
export PAGER="${PAGER-cat}" EDITOR="${EDITOR-true}"
unset HISTFILE MAILCHECK TMOUT PROMPT_COMMAND; set +H; export -n PS1 PS2
for __word in 'disable-completion on' 'enable-bracketed-paste off' 'bell-style none' \
    'input-meta on' 'output-meta on' 'convert-meta off' 'echo-control-characters off'
do bind "set $__word"; done
if [ "${BASH_VERSINFO[0]}" -ge 4 ]; then __waiting() { builtin read -t 0; }
else __waiting() { python3 -ISc 'import select; raise SystemExit(not select.select([0], [], [], 0)[0])'; }
fi
__prompt() {
    if __waiting; then __word=busy; else __word=idle; fi
    local mark='\[\e]NONCE;${__word}\a\]'
    PS1=${PS1-}; PS1=${PS1//"$mark"/}$mark; PS2='\[\e]NONCE;more\a\]'; PS0='\e]NONCE;running\a'
}
PS1='sandbox:\w$ '; PROMPT_COMMAND='{ __prompt; } 2>/dev/null'; __prompt
"""


def environment(markers: Markers, *, login: bool) -> dict[str, str]:
    """`login` is false in a local sandbox, where /etc/profile would be this machine's."""
    setup = _SETUP.replace("READ_LOGIN_FILES", _LOGIN if login else "").replace("NONCE", markers.nonce)
    return {
        "TERM": "xterm-256color",
        "BASH_SILENCE_DEPRECATION_WARNING": "1",
        "__setup": setup + markers.printing("begin"),
        "__ended": markers.printing("ended"),
    }
