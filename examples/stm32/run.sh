#!/usr/bin/env bash
# Builds the unit test as an image for an STM32F407, runs it and reports.   run.sh EMUCOV OUTDIR
set -euo pipefail
emucov=${1:?usage: run.sh EMUCOV OUTDIR}
out=${2:?usage: run.sh EMUCOV OUTDIR}
here=$(dirname "$0")

mkdir -p "$out"
rm -rf "$out/stm32.profiles"
arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -Og -g --specs=nano.specs --specs=nosys.specs -nostartfiles \
  -T "$here/stm32f407.ld" "$here/startup.c" "$here"/../unit_test/*.c -o "$out/stm32.elf"
# For a chip that has no built-in board, a small file will do: try --board "$here/board.toml" instead.
"$emucov" run -o "$out/stm32.profiles" --board stm32f4 "$out/stm32.elf"
"$emucov" report "$out/stm32.profiles"
