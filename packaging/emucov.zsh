#compdef emucov
# Completes emucov's commands and options from its own --help, and file names elsewhere.
if ((CURRENT == 2)); then
  compadd -- $($words[1] --help 2>/dev/null | grep -oE '^  [a-z]+ ')
elif [[ $PREFIX == -* ]]; then
  compadd -- $($words[1] $words[2] --help 2>/dev/null | grep -oE '^ +(-., +)?--[[:alnum:]-]+' | grep -oE -- '--.*')
else
  _files
fi
