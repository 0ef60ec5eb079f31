/*
 * Marks a function that every row passes through, so that all it calls is inlined. The few marks save a tenth of a
 * row's time, for 240 KB of code.
 */
#pragma once

#define PER_ROW __attribute__((flatten))
