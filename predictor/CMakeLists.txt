file(GLOB sources CONFIGURE_DEPENDS *.cpp base/*.cpp spec/*.cpp space/*.cpp network/*.cpp)
foretune_library(predictor ${sources})
# Unoptimised, the vector code would make training in a debug build tens of times slower.
set_source_files_properties(network/vector_code.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast;-Wno-psabi;-Wno-ignored-attributes")
target_compile_options(foretune_predictor PRIVATE -ffunction-sections -fdata-sections)

# The same as a shared library, with only the C functions visible.
add_library(foretune_c SHARED $<TARGET_OBJECTS:foretune_predictor>)
add_library(foretune::c ALIAS foretune_c)
target_include_directories(foretune_c INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_options(foretune_c PRIVATE ${FORETUNE_ONLY_C_FUNCTIONS})
set_target_properties(foretune_c PROPERTIES OUTPUT_NAME foretune EXPORT_NAME c SOVERSION 1 LINKER_LANGUAGE CXX)
