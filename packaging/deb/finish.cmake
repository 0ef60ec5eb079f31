# Run by CPack (3.19 or later) on the staged files: what the .deb has that a plain install has not.
set(stage ${CPACK_TEMPORARY_DIRECTORY})
file(MAKE_DIRECTORY ${stage}/etc/stoker)
execute_process(COMMAND gzip -9n ${stage}/usr/share/man/man1/stoker.1 COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND chmod -R u=rwX,go=rX ${stage} COMMAND_ERROR_IS_FATAL ANY) # whatever the builder's umask
