/*
 * The conversation filters of many sessions, turned on their side. Among filters of one length a
 * gram falls in the same byte, so those bytes are stored together: a term is tested against
 * thousands of blocks with a few short reads, and the sessions that it rules out are never touched.
 *
 * It is made from the cache for one mount, and is constant and shared once it is finished.
 */
#pragma once

#include "cache.h"
#include "convofs/catalog/view.h"
#include "terms.h"

typedef struct Matrix Matrix;

/* A session in it. The title counts as one more of its blocks. */
typedef struct {
    guint64 key;
    guint64 version;
    guint number; /* its place in the answer of matrix_test() */
    guint messages;
} Member;

Matrix *matrix_new(void);
Matrix *matrix_ref(const Matrix *matrix);
void matrix_unref(Matrix *matrix);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Matrix, matrix_unref)

/* Passes over a session that every search must look at, or whose filters cannot be read. */
void matrix_add(Matrix *matrix, const Entry *entry, const Indexed *indexed, CacheReader *reader);

/* FALSE if there was no room for it. */
gboolean matrix_finish(Matrix *matrix);

/* NULL unless it has the session at this very revision. */
const Member *matrix_member(const Matrix *matrix, const Entry *entry, Revision revision);

/* For each member, the terms that its conversation may hold. For g_free(); NULL if unreadable. */
TermSet *matrix_test(const Matrix *matrix, const Terms *terms);
