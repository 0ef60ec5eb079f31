# The .deb, which scripts/package builds.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "keeps caches equal to a MySQL or MariaDB database")
set(CPACK_PACKAGE_DESCRIPTION "\
stoker attaches to a database as a replica, reads the row binlog and, by your
rules, sets or deletes keys in memcached or in its own embedded store.

This package holds the daemon, a systemd template unit, the SQL scripts and
the server plugin with the memc_* functions.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

# With DESTDIR, the install sees the true prefix, which it writes into the unit.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)

set(DEB_DIR ${PROJECT_SOURCE_DIR}/packaging/deb)
set(CPACK_PRE_BUILD_SCRIPTS ${DEB_DIR}/finish.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "stoker maintainers")
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "systemd-standalone-sysusers | systemd-sysusers") # systemd provides the second
set(CPACK_DEBIAN_PACKAGE_SUGGESTS memcached)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${DEB_DIR}/postinst ${DEB_DIR}/prerm ${DEB_DIR}/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
