core_sources += files(
  'builder.c',
  'describe.c',
  'layout.c',
  'library.c',
  'markdown.c',
  'message_json.c',
  'message_markdown.c',
  'preset.c',
  'readahead.c',
  'renderer.c',
  'timeline.c',
  'transcript.c',
)
