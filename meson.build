project('convofs', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCONVOFS_VERSION="@0@"'.format(meson.project_version()),
  '-DG_LOG_DOMAIN="convofs"',
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74',
  '-Wformat=2',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wvla',
  '-Wwrite-strings',
  language: 'c',
)

cc.check_header('jsmn.h', required: true)
fuse = dependency('fuse3', version: '>= 3.12', include_type: 'system')
libraries = [
  dependency('dl'),
  dependency('glib-2.0', version: '>= 2.74', include_type: 'system'),
  dependency('jansson', include_type: 'system'),
  # Only the headers: the library is loaded when it is first needed.
  dependency('libcurl', version: '>= 7.78', include_type: 'system').partial_dependency(
    compile_args: true, includes: true),
  dependency('libxxhash', include_type: 'system'),
  dependency('libzstd', include_type: 'system'),
  dependency('sqlite3', version: '>= 3.38', include_type: 'system'),
  dependency('threads'),
  dependency('zlib', include_type: 'system'),
]

subdir('src')
subdir('contrib')
subdir('man')
subdir('tests')
