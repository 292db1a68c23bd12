#compdef emucov
# Completes emucov's commands and options from its own --help, and file names elsewhere.
if [[ $PREFIX == -* ]]; then
  compadd -- $($words[1] ${words[2]:#-*} --help 2>/dev/null |
    grep -oE '^ +(-., +)?(--[[:alnum:]-]+(, )?)+' | grep -oE -- '--[[:alnum:]-]+')
elif ((CURRENT == 2)); then
  compadd -- $($words[1] --help 2>/dev/null | grep -oE '^  [a-z]+ ')
else
  _files
fi
