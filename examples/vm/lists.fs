\ A script for the example VM that keeps its collector busy.

: make-list
    0 swap begin
        swap over cons swap
        1 - dup 1 <
    until drop ;

: job-lists
    100000 make-list drop ;
