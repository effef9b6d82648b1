file(GLOB sources CONFIGURE_DEPENDS *.cpp commands/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
foretune_library(cli ${sources})
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_DEFINITIONS "FORETUNE_VERSION=\"${PROJECT_VERSION}\"" COMPILE_OPTIONS -O0)
target_link_libraries(foretune_cli PUBLIC foretune::collector PRIVATE foretune_deps::cli11)

foretune_program(foretune main.cpp)
target_link_libraries(foretune PRIVATE foretune::cli)

add_subdirectory(bench)
