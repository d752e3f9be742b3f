/* The lossy name under which Cursor files a directory: "home-a-my-shop" for /home/a/my_shop. */
#pragma once

/* Both results are for g_free(). */
char *slug_of(const char *directory);

/* The directory on this machine that has the slug, or NULL unless there is exactly one. */
char *slug_find_on_disk(const char *slug);
