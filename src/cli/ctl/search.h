/* `convofsctl search`, whose arguments and exit status are grep's rather than the other verbs'. */
#pragma once

#define SEARCH_USAGE "QUERY [PATH]"

/* `argv` starts at the verb. Returns the exit status. */
int search_main(char **argv);
