/* Failing allocations and driver calls, one to a run. The linker puts stand-ins into every table that the library
 * loads. Calls are told apart by their stacks, so one on the library's own threads gets its turn whenever it comes. */
#ifndef FAULTS_H
#define FAULTS_H

#include <stdbool.h>

/* Starts a search, in which each stack is failed the first `repeats` times that a run comes to it. Only calls whose
 * names match the pattern, as in fnmatch, take part. */
void faults_begin(const char *pattern, int repeats);

/* Between these, the first call whose turn it is fails. */
void faults_arm(void);
void faults_disarm(void);

/* The name of the call that has failed since faults_arm, or NULL. */
const char *faults_failed_call(void);

/* How often the library has closed a file descriptor that was not open. */
int faults_bad_closes(void);

#endif
