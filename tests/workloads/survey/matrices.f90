! Multiplies matrices and formats numbers, in libgfortran and libm.
subroutine work(a) bind(c)
  use iso_c_binding
  real(c_double) :: a(100, 100)
  character(len=2000) :: text

  call random_number(a)
  a = sin(matmul(a, transpose(a)))
  write (text, '(100f12.6)') a(:, 1)
  read (text, *) a(:, 2)
end subroutine

program matrices
  use iso_c_binding
  interface
    subroutine work(a) bind(c)
      import
      real(c_double) :: a(100, 100)
    end subroutine
  end interface
  real(c_double) :: a(100, 100), seconds = 0

  do while (seconds < 1.5)
    call work(a)
    call cpu_time(seconds)
  end do
end program
