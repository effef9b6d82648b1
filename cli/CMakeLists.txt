file(GLOB sources CONFIGURE_DEPENDS *.cpp commands/*.cpp report/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
foretune_library(cli ${sources})
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_DEFINITIONS "FORETUNE_VERSION=\"${PROJECT_VERSION}\"" COMPILE_OPTIONS -O0)
target_link_libraries(foretune_cli PUBLIC foretune::collector PRIVATE foretune_deps::cli11)

foretune_program(foretune main.cpp)
target_link_libraries(foretune PRIVATE foretune::cli)

configure_file(bench/pytorch_peers.py ${PROJECT_BINARY_DIR}/foretune-pytorch-peers.py COPYONLY)
configure_file(cluster/ray_collect.py ${PROJECT_BINARY_DIR}/foretune-ray-collect.py COPYONLY)
add_subdirectory(bench)
