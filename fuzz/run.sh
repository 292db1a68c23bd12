#!/usr/bin/env bash
# Makes seeds, and runs each harness on them.   run.sh EMUCOV FUZZER WORK-DIR [SECONDS [NAME...]]
# Corpora grow in WORK-DIR/NAME from one run to the next, and finds are written to WORK-DIR/finds.
set -euo pipefail
emucov=$(realpath "$1")
fuzzer=$(realpath "$2")
sources=$(realpath "$(dirname "$0")/seeds")
mkdir -p "$3"
cd "$3"
seconds=${4:-60}
known=(elf locations program profile report patch source board script svd semihosting calls-arm calls-aarch64 calls-x86_64)
names=("${@:5}")
[ ${#names[@]} != 0 ] || names=("${known[@]}")
for name in "${names[@]}"; do
  if [[ " ${known[*]} " != *" $name "* || ! $seconds =~ ^[1-9][0-9]*$ ]]; then
    echo "fuzz takes a number of seconds, and then any of: ${known[*]}" >&2
    exit 2
  fi
done

# Unicorn does not free all that it allocates.
export ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=32

# The files are small and have no padding, so that most changes hit something that is read.
make_programs() {
  local small=(-g -O2 -nostdlib -ffunction-sections -e start -Wl,--gc-sections,--unresolved-symbols=ignore-all)
  local image=("${small[@]}" -Wl,-n,-Tdata=0x20000000 "$sources/image.c")
  local vectors=(-Wl,-u,vectors,--section-start=.isr_vector=0,-Ttext=0x80)
  local library=("${small[@]}" -Wl,-z,max-page-size=16,-z,noseparate-code -x c++ "$sources/library.cc")
  arm-none-eabi-gcc -mcpu=cortex-m4 -gdwarf-4 "${image[@]}" "${vectors[@]}" -o cortex-m4
  arm-none-eabi-gcc -mcpu=cortex-m0 "${image[@]}" "${vectors[@]}" -Os -gdwarf-2 -lgcc -o cortex-m0
  arm-none-eabi-gcc -mcpu=cortex-a7 -marm "${library[@]}" -o arm
  aarch64-linux-gnu-gcc -static -Wl,--build-id=none "${image[@]}" -o aarch64
  aarch64-linux-gnu-strip aarch64 -o aarch64-stripped
  gcc -shared -fPIC -fstack-protector-all "${library[@]}" -o x86_64-shared
  gcc -pie -fPIE -flto -gz "${library[@]}" -o x86_64-compressed
  clang-19 -static "${library[@]}" -o x86_64-clang
  arm-none-eabi-gcc -mcpu=cortex-m4 -g -O2 -c "$sources/image.c" -o cortex-m4.o
  aarch64-linux-gnu-gcc -g -O2 -gz -ffunction-sections -c "$sources/image.c" -o aarch64-compressed.o
  ar rc archive.a cortex-m4.o aarch64-compressed.o
}

record_runs() {
  "$emucov" run -q -o ../runs --cache-sim --json ../report/cortex-m4 cortex-m4 >/dev/null 2>&1
  "$emucov" run -q -o ../runs --world bare-metal --toggle-collect choose aarch64 >/dev/null
  "$emucov" static -q x86_64-shared --json ../report/static
  for profile in ../runs/*.emucov; do
    zstd -qdc "$profile" >"../profile/$(basename "${profile%-*-*}")"
  done
}

rm -rf seeds
mkdir -p finds seeds/{elf,profile,report,patch,source,board,script,svd,semihosting,calls}
ln -s elf seeds/locations
ln -s elf seeds/program
cp "$sources/board.toml" seeds/board
cp "$sources/chip.lua" "$sources"/../../emu/board/boards/mps2.lua seeds/script
cp "$sources/../../tests/firmware/guests/chip.svd" seeds/svd
cp "$sources"/{image.c,library.cc,shapes.rs,shapes.go} seeds/source
sed 's/return/return 1 +/' "$sources/image.c" | diff -u --label a/image.c --label b/image.c - "$sources/image.c" >seeds/patch/unified || true
git diff --no-index /dev/null "$sources/library.cc" >seeds/patch/git || true
(
  cd seeds/elf
  make_programs
  record_runs
)

# fuzz NAME: fails at the first find.
fuzz() {
  local name=$1 harness=${1%%-*} length=()
  rm -rf scratch
  mkdir -p "$name" scratch
  cp seeds/elf/cortex-m4 scratch/image
  ln -s "$sources/image.c" scratch
  cp seeds/report/cortex-m4 scratch/baseline.json
  case $name in
    calls-x86_64) cp seeds/elf/x86_64-clang scratch/guest ;;
    calls-*) cp "seeds/elf/${name#*-}" scratch/guest ;;
  esac
  [[ $harness != calls && $harness != semihosting ]] || length=(-max_len=1024)
  EMUCOV_FUZZ=$harness env -C scratch "$fuzzer" -max_total_time="$seconds" -timeout=10 -len_control=0 "${length[@]}" \
    -malloc_limit_mb=1024 -rss_limit_mb=4096 -close_fd_mask=3 -print_funcs=0 -artifact_prefix="../finds/$name-" \
    "../$name" "../seeds/$harness/" </dev/null >"$name.log" 2>&1
}

status=0
for name in "${names[@]}"; do
  echo "fuzzing $name for $seconds s"
  if fuzz "$name"; then
    grep -w DONE "$name.log"
  else
    grep -vE '^(#[0-9]+\s|INFO:)' "$name.log"
    status=1
  fi
done
exit $status
