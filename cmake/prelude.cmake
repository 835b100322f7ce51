# cmake -DSOURCE=... -DOUTPUT=... -P prelude.cmake
# Makes the text that comes before a user's view shader, from the preprocessed paint.comp. Its globals are renamed by
# macros, so that the user may have functions of the same names.
file(READ ${SOURCE} text)
string(REGEX REPLACE "#(line|version|extension GL_GOOGLE)[^\n]*" "" text "${text}")
string(REGEX REPLACE "\n\n+" "\n" text "\n${text}")

# A global's name is the word before a bracket, an equals sign or a semicolon, on a line that is not indented.
set(names p header ranges layers marks)
string(REGEX REPLACE "\nlayout *\\([^)]*\\) *" "\n" declarations "${text}")
string(REGEX REPLACE "[;[{]" "(" declarations "${declarations}")
string(REGEX MATCHALL "\n[A-Za-z][A-Za-z0-9_ ]* [A-Za-z0-9_]+ *[(=]" found "${declarations}")
foreach(line ${found})
    string(REGEX MATCH "([A-Za-z0-9_]+) *[(=]$" name "${line}")
    list(APPEND names ${CMAKE_MATCH_1})
endforeach()
list(REMOVE_DUPLICATES names)
list(FILTER names EXCLUDE REGEX "^(tp_.*|main|shade|value|size|range|colormap)$")

list(TRANSFORM names REPLACE "(.+)" "#define \\1 tp_own_\\1\n" OUTPUT_VARIABLE defines)
list(TRANSFORM names REPLACE "(.+)" "#undef \\1\n" OUTPUT_VARIABLE undefines)
string(JOIN "" defines ${defines})
string(JOIN "" undefines ${undefines})
file(WRITE ${OUTPUT} "#version 450\n${defines}${text}\n${undefines}#line 1\n")
