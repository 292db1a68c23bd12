#!/usr/bin/env bash
# Both packages work from anywhere, and need nothing of the build or of conda.   packages.sh BUILD-DIR
set -euxo pipefail
source_directory=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$source_directory/packaging/package.sh" "$1" "$work"
cd "$work"
mkdir 'moved here'
tar -xzf emucov-*.tar.gz -C 'moved here' --strip-components=1
dpkg-deb --extract emucov_*.deb root

for prefix in "$work/moved here" "$work/root/usr"; do
  # Every library that is loaded is the package's own, or part of the C library.
  ldd "$prefix/bin/emucov" | grep -vF "$prefix/" | { ! grep -vE 'vdso|ld-linux|lib(c|m|dl|rt|pthread)\.so'; }
  env -i PATH=/usr/bin:/bin "$prefix/share/doc/emucov/examples/demo.sh" "$prefix/bin/emucov" demo >output
  grep -q '^6 tests, 0 failures' output
  grep -q '^Coverage: lines' output
  zcat -f "$prefix"/share/man/man1/emucov.1* >page
  grep -qF -- '\-\-fail\-under\-lines' page
  grep -rqF 'GNU GENERAL PUBLIC LICENSE' "$prefix/share/doc/emucov/licenses/unicorn"
  [ -z "$(find "$prefix/share/doc/emucov/licenses" -empty)" ]
done

source root/usr/share/bash-completion/completions/emucov
COMP_WORDS=(emucov an) COMP_CWORD=1
_emucov root/usr/bin/emucov
[ "${COMPREPLY[*]}" = annotate ]
COMP_WORDS=(emucov run --det) COMP_CWORD=2
_emucov root/usr/bin/emucov
[ "${COMPREPLY[*]}" = --deterministic ]
COMP_WORDS=(emucov diff --max-i) COMP_CWORD=2
_emucov root/usr/bin/emucov
[ "${COMPREPLY[*]}" = --max-ir-increase ]
