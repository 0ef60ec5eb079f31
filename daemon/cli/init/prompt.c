#include "cli/init/prompt.h"

#include <stdio.h>
#include <termios.h>
#include <unistd.h>

/*
 * Ctrl-C ends the line and not the process, which would leave the echo off. getpass() ignores it, and OpenSSL's prompt
 * still echoes for a moment after asking.
 */
bool prompt_without_echo(const char *question, char *answer, size_t size)
{
    struct termios usual;
    if (tcgetattr(STDIN_FILENO, &usual) != 0)
        return false;
    struct termios silent = usual;
    silent.c_lflag = (usual.c_lflag | ICANON) & ~(tcflag_t)(ECHO | ISIG);
    silent.c_cc[VEOL] = usual.c_cc[VINTR];
    if (tcsetattr(STDIN_FILENO, TCSAFLUSH, &silent) != 0)
        return false;
    fputs(question, stderr);
    ssize_t got = read(STDIN_FILENO, answer, size);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    fputc('\n', stderr);
    if (got <= 0 || answer[got - 1] != '\n')
        return false;
    answer[got - 1] = '\0';
    return true;
}
