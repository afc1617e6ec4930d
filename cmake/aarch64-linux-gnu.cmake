# A toolchain file for 64-bit Arm. It builds the writing side, which needs only Arm's C library.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
set(STACKLARK_PROFILE OFF CACHE BOOL "Build libstacklark-profile, which needs libdw")
