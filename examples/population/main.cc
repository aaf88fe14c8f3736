#include "population/population.h"

int main(int argc, char** argv) { return population::run_program(argc, argv); }
