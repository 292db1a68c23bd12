#!/usr/bin/env bash
# Makes seeds, and runs each harness on them.   run.sh EMUCOV FUZZER WORK-DIR [SECONDS [NAME...]]
# Corpora grow in WORK-DIR/NAME from one run to the next, and finds are written to WORK-DIR/finds.
set -euo pipefail
emucov=$(realpath "$1")
fuzzer=$(realpath "$2")
examples=$(realpath "$(dirname "$0")/../examples")
mkdir -p "$3"
cd "$3"
seconds=${4:-60}
names=("${@:5}")
[ ${#names[@]} != 0 ] || names=(elf profile board semihosting calls-arm calls-aarch64)
mkdir -p elf profile board finds

small=(-g -O2 -nostdlib -e frame_feed -Wl,-z,max-page-size=16,--unresolved-symbols=ignore-all "$examples/unit_test/frame.c")
arm-none-eabi-gcc -mcpu=cortex-m4 -gdwarf-4 "${small[@]}" -o elf/cortex-m4
aarch64-linux-gnu-gcc -shared "${small[@]}" -o elf/aarch64
gcc -static "${small[@]}" -o elf/x86_64
arm-none-eabi-gcc -mcpu=cortex-m4 -g -Og --specs=rdimon.specs --specs=nano.specs "$examples"/unit_test/*.c -o image
rm -rf seed
"$emucov" run -q -o seed --cache-sim --toggle-collect frame_feed image >/dev/null
zstd -qdc seed/*.emucov >profile/image
cp "$examples/stm32/board.toml" board/

for name in "${names[@]}"; do
  echo "fuzzing $name for $seconds s"
  rm -rf scratch
  mkdir -p "$name" scratch
  case $name in
    calls-arm) cp elf/cortex-m4 scratch/guest ;;
    calls-*) cp elf/aarch64 scratch/guest ;;
  esac
  (
    cd scratch
    # Unicorn does not free all that it allocates.
    EMUCOV_FUZZ=${name%-*} ASAN_OPTIONS=detect_leaks=0 "$fuzzer" -max_total_time="$seconds" -timeout=10 -len_control=0 \
      -malloc_limit_mb=1024 -rss_limit_mb=4096 -close_fd_mask=3 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
      -artifact_prefix="../finds/$name-" "../$name" </dev/null
  )
done
