core_sources += files(
  'chat.c',
  'edit.c',
  'protobuf.c',
  'records.c',
  'source.c',
  'state.c',
  'turns.c',
)
