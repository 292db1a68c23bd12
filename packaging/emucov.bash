# Completes emucov's commands and options from its own --help, and file names elsewhere.
_emucov() {
  local word=${COMP_WORDS[COMP_CWORD]} choices=
  if [[ $word == -* ]]; then
    choices=$("$1" "${COMP_WORDS[@]:1:COMP_CWORD > 1}" --help 2>/dev/null | grep -oE '^ +(-., +)?(--[[:alnum:]-]+(, )?)+' |
      grep -oE -- '--[[:alnum:]-]+')
  elif ((COMP_CWORD == 1)); then
    choices=$("$1" --help 2>/dev/null | grep -oE '^  [a-z]+ ')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _emucov emucov
