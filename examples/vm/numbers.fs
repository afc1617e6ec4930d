\ A script for the example VM. The words whose names start with "job-" are run.

: fibonacci
    dup 2 < if else
        dup 1 - fibonacci
        swap 2 - fibonacci +
    then ;

: count-down
    begin 1 - dup 1 < until drop ;

: job-recurse
    22 fibonacci drop ;

: job-loop
    100000 count-down ;
