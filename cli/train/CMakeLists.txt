file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foretune_program(foretune-train ${sources})
target_link_libraries(foretune-train PRIVATE foretune::cli foretune::model)
