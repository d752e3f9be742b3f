/* The lines with which the outcome of any operation ends. */
#pragma once

#include "job.h"

/* The copies that erasing has left, and the bytes freed. */
void say_totals(Job *job);

/* For a plan that can be confirmed. */
void say_plan_id(Job *job);
