core_sources += files(
  'cleanup.c',
  'compact.c',
  'delete.c',
  'digest.c',
  'editor.c',
  'execute.c',
  'file_changes.c',
  'file_undo.c',
  'job.c',
  'journal.c',
  'plan.c',
  'rebuild.c',
  'reclaim.c',
  'restore.c',
  'rewrite.c',
  'row_changes.c',
  'row_undo.c',
  'row_values.c',
  'strip.c',
  'survey.c',
  'swap.c',
  'trash.c',
  'undo.c',
)

subdir('backup')
subdir('redact')
