#include "cells.h"

void join_spans(const uint8_t *text, const field_cell *cells, size_t count, int32_t *offsets,
                uint8_t *joined)
{
    int32_t offset = offsets[0] = 0;
    for (size_t i = 0; i < count; i++) {
        if (cells[i].span.size > 0) {
            memcpy(joined + offset, text + cells[i].span.start, (size_t)cells[i].span.size);
            offset += cells[i].span.size;
        }
        offsets[i + 1] = offset;
    }
}
