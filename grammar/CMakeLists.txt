find_program(ANTLR4_TOOL antlr4 REQUIRED)
find_path(ANTLR4_INCLUDE_DIR antlr4-runtime.h PATH_SUFFIXES antlr4-runtime REQUIRED)
find_library(ANTLR4_LIBRARY antlr4-runtime REQUIRED)

set(folder ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${folder}/KvLexer.cpp ${folder}/KvLexer.h ${folder}/KvParser.cpp ${folder}/KvParser.h
  COMMAND ${ANTLR4_TOOL} -Dlanguage=Cpp -Werror -no-listener -no-visitor -package kv_grammar -o ${folder} Kv.g4
  DEPENDS Kv.g4
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Generating the parser"
  VERBATIM)

# Clang, and so clang-tidy, rejects one unused header of runtime 4.9. The generated code finds this copy of the
# runtime's list of headers first.
file(READ ${ANTLR4_INCLUDE_DIR}/antlr4-runtime.h headers)
string(REPLACE "#include \"misc/InterpreterDataReader.h\"" "" headers "${headers}")
file(CONFIGURE OUTPUT ${folder}/antlr4-runtime.h CONTENT "${headers}" @ONLY)

add_library(kv_grammar STATIC ${folder}/KvLexer.cpp ${folder}/KvParser.cpp)
target_include_directories(kv_grammar SYSTEM PUBLIC ${folder} ${ANTLR4_INCLUDE_DIR})
target_link_libraries(kv_grammar PUBLIC ${ANTLR4_LIBRARY} Threads::Threads)
# ANTLR 4.7 writes u8"" literals into std::string. The time goes in the runtime library, so -O1 loses nothing.
target_compile_options(kv_grammar PRIVATE -w -fno-char8_t -O1)
kverify_one_unit(kv_grammar)
