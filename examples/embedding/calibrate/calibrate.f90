! Recovers the two parameters of the model in model.cc from a year of runoff.
program calibrate
  use, intrinsic :: iso_c_binding, only: c_double, c_size_t
  use weir
  implicit none

  interface
    subroutine export_model() bind(c)
    end subroutine
  end interface

  integer, parameter :: days = 365, catchments = 3
  real(c_double), parameter :: truth(2) = [0.08d0, 1.3d0]
  real(c_double), target :: rain(days, catchments), observed(days, catchments)
  real(c_double), target :: parameters(2), step(2), misfit
  type(weir_array) :: inputs(3), outputs(2)
  integer :: iteration

  call export_model()
  call weir_set_memory_budget(16*1024_c_size_t**2)

  ! Borrowed once: each call sees these variables as they are then, and writes to them.
  call weir_borrow(parameters, inputs(1))
  call weir_borrow(rain, inputs(2))
  call weir_borrow(observed, inputs(3))
  call weir_borrow(misfit, outputs(1))
  call weir_borrow(step, outputs(2))

  call random_init(repeatable=.true., image_distinct=.false.)
  call random_number(rain)
  rain = 4*rain**6
  parameters = truth
  call weir_call_into("runoff", inputs(1:2), inputs(3:3))

  parameters = [0.15d0, 1d0]
  do iteration = 1, 30
    call weir_call_into("improve", inputs, outputs)
    print "(a, es9.2, a, 2f10.6)", "misfit", misfit, " at", parameters
    if (maxval(abs(step)) < 1d-10) exit
    ! No parameter changes by more than half.
    parameters = parameters + step/max(1d0, 2*maxval(abs(step/parameters)))
  end do

  call weir_release(inputs)
  call weir_release(outputs)
  if (.not. all(abs(parameters - truth) < 1d-8)) error stop "The parameters were not recovered."
end program
