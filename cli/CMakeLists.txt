# The benchmark prints too.
foretune_library(console console.cpp)
target_link_libraries(foretune_console PUBLIC foretune_inner)

file(GLOB commands CONFIGURE_DEPENDS commands/*.cpp)
foretune_program(foretune main.cpp command_line.cpp ${commands})
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_DEFINITIONS "FORETUNE_VERSION=\"${PROJECT_VERSION}\"" COMPILE_OPTIONS -O0)
target_link_libraries(foretune PRIVATE foretune::console foretune_deps::cli11)

configure_file(cluster/ray_collect.py ${PROJECT_BINARY_DIR}/foretune-ray-collect.py COPYONLY)
