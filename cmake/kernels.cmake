# Sets a variable to machine code for each generation from Turing on that nvcc knows, and PTX for later ones. Code for
# the first GPU of a generation runs on the others.
function(_tensorpane_list_generations variable)
    execute_process(COMMAND ${ARGN} --list-gpu-code OUTPUT_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "sm_([89]|[1-9][0-9])0\n" firsts "${known}")
    list(TRANSFORM firsts REPLACE "sm_([0-9]+)\n" "\\1-real")
    set(${variable} 75 ${firsts} PARENT_SCOPE)
endfunction()

# tensorpane_add_kernels(TARGET FILE... [OPTIONS NVCC_OPTION...])
#
# Compiles each NAME.cu to a fatbin, and gives the target a header NAME_fatbin.h that defines the array NAME_fatbin, for
# tp_module_create. nvcc gets the target's include folders and definitions. The project need not enable CUDA.
# The GPUs are those of the target's CUDA_ARCHITECTURES or of CMAKE_CUDA_ARCHITECTURES; with neither, every generation
# from Turing on that the toolkit knows.
function(tensorpane_add_kernels target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" OPTIONS)
    find_package(CUDAToolkit REQUIRED QUIET)
    file(REAL_PATH ${CUDAToolkit_NVCC_EXECUTABLE} nvcc) # conda's is a link, through which nvcc finds none of its parts
    cmake_path(GET nvcc PARENT_PATH tools)
    find_program(TENSORPANE_BIN2C bin2c HINTS ${tools} ${CUDAToolkit_BIN_DIR} REQUIRED)

    get_target_property(architectures ${target} CUDA_ARCHITECTURES)
    if(NOT architectures)
        set(architectures ${CMAKE_CUDA_ARCHITECTURES})
    endif()
    if(NOT architectures)
        _tensorpane_list_generations(architectures ${nvcc})
    endif()
    separate_arguments(options NATIVE_COMMAND "${CMAKE_CUDA_FLAGS}")
    # Without the first, a texture in a queue loses its sampler from Hopper on. The second tells tp_module_create.
    list(APPEND options -Xptxas=--set-texmode-raw=true -Xfatbin=--ident=set-texmode-raw)
    foreach(architecture ${architectures})
        if(NOT architecture MATCHES "^([0-9]+[a-z]?)(-real|-virtual)?$")
            list(APPEND options -arch=${architecture})
            continue()
        endif()
        if(NOT CMAKE_MATCH_2 STREQUAL "-virtual")
            list(APPEND options -gencode=arch=compute_${CMAKE_MATCH_1},code=sm_${CMAKE_MATCH_1})
        endif()
        if(NOT CMAKE_MATCH_2 STREQUAL "-real")
            list(APPEND options -gencode=arch=compute_${CMAKE_MATCH_1},code=compute_${CMAKE_MATCH_1})
        endif()
    endforeach()
    if(CMAKE_CUDA_HOST_COMPILER)
        list(APPEND options -ccbin ${CMAKE_CUDA_HOST_COMPILER})
    endif()

    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}-kernels)
    set(includes $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
    set(definitions $<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>)
    file(MAKE_DIRECTORY ${folder})
    foreach(source ${arg_UNPARSED_ARGUMENTS})
        cmake_path(ABSOLUTE_PATH source)
        cmake_path(GET source STEM LAST_ONLY stem)
        string(MAKE_C_IDENTIFIER ${stem}_fatbin name)
        set(fatbin ${folder}/${stem}.fatbin)
        add_custom_command(
            OUTPUT ${fatbin}
            COMMAND ${nvcc} -fatbin ${options} ${arg_OPTIONS} "-I$<JOIN:${includes},;-I>"
                    "$<$<BOOL:${definitions}>:-D$<JOIN:${definitions},;-D>>" -MD -MF ${fatbin}.d -o ${fatbin} ${source}
            DEPENDS ${source}
            DEPFILE ${fatbin}.d
            COMMENT "Compiling kernels ${stem}"
            COMMAND_EXPAND_LISTS VERBATIM)
        # CUDA wants a fatbin aligned to 8 bytes, which an array of long long is.
        add_custom_command(
            OUTPUT ${folder}/${name}.h
            COMMAND ${TENSORPANE_BIN2C} --static --const --type longlong --name ${name} ${fatbin} > ${name}.part
            COMMAND ${CMAKE_COMMAND} -E rename ${name}.part ${name}.h
            DEPENDS ${fatbin}
            WORKING_DIRECTORY ${folder}
            VERBATIM)
        target_sources(${target} PRIVATE ${folder}/${name}.h)
    endforeach()
    target_include_directories(${target} SYSTEM PRIVATE ${folder})
endfunction()
