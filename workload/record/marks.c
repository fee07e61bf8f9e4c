#include "workload/record/marks.h"

#include <stdlib.h>

bool loom_decoder_begin(struct loom_decoder *decoder, const uint8_t *marks, size_t size)
{
    if (!decoder->now)
        decoder->now = calloc(decoder->width, sizeof *decoder->now);
    decoder->marks = (struct loom_cursor){marks, marks + size, false};
    decoder->has_time = decoder->has_reading = false;
    return decoder->now != NULL;
}

void loom_decoder_take_note(struct loom_decoder *decoder, struct loom_step *step)
{
    struct loom_cursor *marks = &decoder->marks;
    step->value = loom_varint_get(marks);
    step->text = (const char *)marks->at;
    if (step->kind != LOOM_MARK_LATER && step->kind != LOOM_MARK_TEXT &&
        step->kind != LOOM_MARK_MESSAGE)
        return;
    if (step->value > LOOM_MAX_NOTE || step->value > (size_t)(marks->end - marks->at))
        marks->failed = true;
    else
        marks->at += step->value;
}

void loom_decoder_free(struct loom_decoder *decoder)
{
    free(decoder->now);
    decoder->now = NULL;
}
