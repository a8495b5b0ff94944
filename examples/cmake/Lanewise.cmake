# lanewise_add_kernel(<name> <file.lw> [TARGET <cpu target>] [ARGS <more arguments of `lanewise compile`>...])
#
# Makes a static library <name> of the file's kernel, with the symbol <name> and the header <name>.h.
# The kernel is compiled as a step of the build, and again whenever the file changes.

find_program(LANEWISE lanewise REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)

function(lanewise_add_kernel name source)
    cmake_parse_arguments(PARSE_ARGV 2 kernel "" TARGET ARGS)
    if(NOT kernel_TARGET)
        if(WIN32)
            set(kernel_TARGET cpu:x86-64-windows)
        elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
            set(kernel_TARGET cpu:aarch64)
        else()
            set(kernel_TARGET cpu:x86-64-multi)
        endif()
    endif()

    get_filename_component(source "${source}" ABSOLUTE)
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/lanewise/${name}")
    set(outputs "${folder}/${name}${CMAKE_C_OUTPUT_EXTENSION}" "${folder}/${name}.h")
    add_custom_command(
        OUTPUT ${outputs}
        COMMAND "${LANEWISE}" compile "${source}" --quiet --target ${kernel_TARGET} --emit object,header
                --option symbol=${name} --output "${folder}" ${kernel_ARGS}
        DEPENDS "${source}"
        COMMENT "Compiling the kernel ${name}"
        VERBATIM
    )

    add_library(${name} STATIC ${outputs})
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
    target_include_directories(${name} INTERFACE "${folder}")
    target_link_libraries(${name} INTERFACE OpenMP::OpenMP_C)
endfunction()
