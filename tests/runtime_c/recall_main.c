/* Prints the scores of the windows in case.h, for running recall on another architecture. */
#include <stdio.h>

#include "confabulation.h"
#include "case.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

int main(void)
{
    static int32_t network_of[COUNT(positions)];
    static uint16_t scores[COUNT(positions)];
    anrad_network *network = anrad_network_new(lexicons, COUNT(lexicons));
    anrad_worker *worker = anrad_worker_new(&network, 1, WINDOW, anrad_best_instructions(), 8);
    anrad_recall(worker, tape, positions, network_of, COUNT(positions), scores);
    for (size_t i = 0; i < COUNT(positions); i++)
        printf("%d\n", scores[i]);
    anrad_worker_free(worker);
    anrad_network_free(network);
}
