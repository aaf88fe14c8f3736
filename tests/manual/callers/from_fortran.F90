! The manual's Fortran steps the interior of a field, and leaves its ghost cells.
program from_fortran
  implicit none
  integer, parameter :: nx = 3, ny = 2
  interface
    subroutine export_model() bind(c)
    end subroutine
  end interface

  call export_model()
  call step_once()

contains

  subroutine step_once()
#include "c_and_fortran/fortran.inc"
    call weir_release(field)
    call weir_release(dt)
    call weir_release(order)
    if (any(abs(u(1:nx, 1:ny) - 1.02d0) > 1d-12)) error stop "The interior is wrong."
    if (abs(sum(u - 1) - 0.02d0 * nx * ny) > 1d-12) error stop "A ghost cell has changed."
  end subroutine
end program
