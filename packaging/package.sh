#!/usr/bin/env bash
# Makes a relocatable tar.gz and a .deb of a finished build.   package.sh BUILD-DIR OUT-DIR
set -euo pipefail
build=${1:?usage: package.sh BUILD-DIR OUT-DIR}
out=${2:?usage: package.sh BUILD-DIR OUT-DIR}
version=$("$build/emucov" --version | cut -d' ' -f2)
name=emucov-$version-linux-$(uname -m)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
umask 022
mkdir -p "$out" "$stage/deb/DEBIAN"

cmake --install "$build" --strip --prefix "$stage/$name" >/dev/null
tar -C "$stage" --owner=0 --group=0 -czf "$out/$name.tar.gz" "$name"

mv "$stage/$name" "$stage/deb/usr"
gzip -9n "$stage/deb/usr/share/man/man1/emucov.1"
architecture=$(dpkg --print-architecture)
glibc=$(objdump -T "$stage"/deb/usr/{bin/emucov,lib/emucov/*} | grep -oP 'GLIBC_\K[0-9.]+' | sort -V | tail -1)
cat >"$stage/deb/DEBIAN/control" <<TEXT
Package: emucov
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The emucov project}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk "$stage/deb/usr" | cut -f1)
Depends: libc6 (>= $glibc)
Section: devel
Priority: optional
Description: exact coverage for unmodified ARM, AArch64 and x86-64 ELF files
 Runs Linux programs and bare-metal firmware on an ordinary host, and reports
 line, branch and instruction coverage, instruction counts and memory traffic.
TEXT
dpkg-deb --root-owner-group -Zgzip -z6 --build "$stage/deb" "$out/emucov_${version}_$architecture.deb" >/dev/null
ls "$out/$name.tar.gz" "$out/emucov_${version}_$architecture.deb"
