foretune_program(foretune-fuzz main.cpp ../targets.cpp)
target_link_libraries(foretune-fuzz PRIVATE foretune::kernels foretune::datasets foretune::spec_reader)
target_link_options(foretune-fuzz PRIVATE -fsanitize=fuzzer)
