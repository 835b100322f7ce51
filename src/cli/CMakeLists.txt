find_package(PNG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(ARCHIVES REQUIRED QUIET IMPORTED_TARGET libzip>=1.5 jansson>=2.11)

add_executable(tensorpane-cli main.c cli.c options.c npy.c npy_header.c output.c picture.c render.c view.c watch.c
    watch_live.c watch_run.c watch_save.c screen.c doctor.c trial.c demo.c demo_cpu.c archive.c archive_write.c
    contents.c foreign.c memory_check.c npz.c safetensors.c run_read.c run_write.c)
set_target_properties(tensorpane-cli PROPERTIES OUTPUT_NAME tensorpane)
target_link_libraries(tensorpane-cli PRIVATE tensorpane PNG::PNG PkgConfig::ARCHIVES m)
if(TENSORPANE_HAS_CUDA)
    target_sources(tensorpane-cli PRIVATE demo_cuda.cu)
else()
    target_sources(tensorpane-cli PRIVATE demo_no_cuda.c)
endif()

# --serve. These libraries go into the command alone, so that a job's process gets no network code.
if(TENSORPANE_SERVE)
    pkg_check_modules(SERVE QUIET IMPORTED_TARGET libmicrohttpd>=0.9.71 libturbojpeg)
endif()
if(TENSORPANE_SERVE AND SERVE_FOUND)
    target_sources(tensorpane-cli PRIVATE serve/budget.c serve/encoder.c serve/http.c serve/input.c serve/listen.c
                   serve/reply.c serve/server.c serve/stream.c serve/strips.c serve/views.c)
    target_link_libraries(tensorpane-cli PRIVATE PkgConfig::SERVE)
    set(page ${CMAKE_CURRENT_SOURCE_DIR}/serve/page)
    set_source_files_properties(serve/http.c PROPERTIES COMPILE_DEFINITIONS PAGE="${page}"
                                OBJECT_DEPENDS "${page}.html;${page}.js")
else()
    if(TENSORPANE_SERVE)
        message(NOTICE "tensorpane: libmicrohttpd or libturbojpeg was not found, so --serve is left out")
    endif()
    target_sources(tensorpane-cli PRIVATE serve/absent.c)
endif()
target_include_directories(tensorpane-cli PRIVATE . serve)
target_link_libraries(tensorpane-cli PRIVATE Threads::Threads)
