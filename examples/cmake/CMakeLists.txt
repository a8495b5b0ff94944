# With `lanewise` on the PATH, from the repository's root:
#
#   cmake -S examples/cmake -B build/cmake && cmake --build build/cmake && build/cmake/main
cmake_minimum_required(VERSION 3.18)
project(lanewise_example C)

include(Lanewise.cmake)
lanewise_add_kernel(saxpy ../saxpy.lw)

add_executable(main ../c/main.c)
target_link_libraries(main PRIVATE saxpy)
