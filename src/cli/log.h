/*
 * Where the daemon's own failures are told: the terminal until it leaves that, then the system log.
 * Others can read that log, so what concerns a store or a session belongs in `status` instead.
 */
#pragma once

void log_failure(const char *message);

/* From now on, failures, crashes, GLib's warnings and g_printerr() go to the system log. */
void log_detach(void);
