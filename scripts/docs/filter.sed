# The plain comment above a header's namespace describes the file.
1,/^(namespace|\/\/\/)/ {
  0,/^\/\/ / s|^// |/// @about |
  s,^//( |$),///\1,
}

# The headers indent an example by two spaces, and Markdown wants four.
s|///   |///     |
