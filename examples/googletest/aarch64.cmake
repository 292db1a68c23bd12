# An ordinary toolchain file. The emulator was `qemu-aarch64 -L /usr/aarch64-linux-gnu`.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

set(EMUCOV emucov CACHE STRING "The emucov to run tests with")
set(CMAKE_CROSSCOMPILING_EMULATOR ${EMUCOV} run -L /usr/aarch64-linux-gnu)
