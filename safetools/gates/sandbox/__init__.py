"""Starting, confining and ending child processes.

`process` starts and ends any child. A worker, which is one Python process, confines itself with `kernel`.

Any other program is confined through `confine`, by a `plan` whose grants come from `system`. That starts a
`supervisor` process, which forks the program into `bubblewrap` or `landlock`, answers the system calls that
Landlock cannot judge in `broker`, and measures its `usage`. `syscalls` holds all the seccomp filters.
"""
