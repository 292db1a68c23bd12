#!/usr/bin/env bash
# Builds one unit test for a Cortex-M4 and for AArch64 Linux, runs both, and shows what ran.   demo.sh EMUCOV OUTDIR
set -euo pipefail
emucov=${1:?usage: demo.sh EMUCOV OUTDIR}
out=${2:?usage: demo.sh EMUCOV OUTDIR}
sources=("$(dirname "$0")"/unit_test/*.c)

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

mkdir -p "$out"
rm -rf "$out/cortex-m4.profiles" "$out/aarch64.profiles"

show arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -Og -g --specs=rdimon.specs "${sources[@]}" -o "$out/cortex-m4.elf"
show "$emucov" run -o "$out/cortex-m4.profiles" "$out/cortex-m4.elf"
show "$emucov" report --top 5 "$out/cortex-m4.profiles"
show "$emucov" annotate --function frame_feed "$out/cortex-m4.profiles"

show aarch64-linux-gnu-gcc -Og -g -static "${sources[@]}" -o "$out/aarch64.elf"
show "$emucov" run -o "$out/aarch64.profiles" "$out/aarch64.elf"
show "$emucov" report --top 5 "$out/aarch64.profiles"
show "$emucov" annotate --function frame_crc "$out/aarch64.profiles"
