# Sourced in the image. Starts MariaDB, and returns when it answers.
mariadbd --no-defaults --user=root --datadir=/var/lib/mysql --socket=/tmp/mysql.sock --bind-address=127.0.0.1 \
    --skip-name-resolve --innodb-file-per-table=0 --innodb-log-file-size=8M --innodb-flush-log-at-trx-commit=0 \
    --character-set-server=utf8mb3 --max-connections=500 >/logs/mariadb.log 2>&1 &
database=$!
sql() { mariadb --no-defaults --socket=/tmp/mysql.sock --execute "$1"; }
until sql 'select 1' >/dev/null 2>&1; do kill -0 $database; sleep 0.2; done
