//! Two replicas and their database, and the faults that they are put through.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;

use crate::support::{Database, Server, allot, free_port};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    KillReplica,
    FreezeReplica,
    LockTables,
    /// The tables are dropped, and an export is imported.
    Restore,
    /// The same, but the export lacks the last writes.
    RestoreOlder,
    AlterRow,
    RaiseFormat,
    DeleteRow,
    DeleteHead,
    CrashDatabase,
    FreezeDatabase,
    /// The standby is promoted, and the old primary comes back as its standby.
    FailOver,
}

impl Fault {
    pub const ANYWHERE: [Self; 9] = [
        Self::KillReplica,
        Self::FreezeReplica,
        Self::LockTables,
        Self::Restore,
        Self::RestoreOlder,
        Self::AlterRow,
        Self::RaiseFormat,
        Self::DeleteRow,
        Self::DeleteHead,
    ];
    pub const OF_A_SERVER: [Self; 3] = [Self::CrashDatabase, Self::FreezeDatabase, Self::FailOver];
}

pub struct Fleet {
    pub ports: [u16; 2],
    replicas: Vec<Server>,
    url: String,
    /// The primary, and then any standby.
    databases: Vec<Database>,
    /// Each is an export of a history whose end a restore has lost.
    pub lost_histories: Vec<String>,
}

impl Fleet {
    pub fn on(databases: Vec<Database>) -> Self {
        let url = databases
            .get(1)
            .map_or(databases[0].url.clone(), |standby| databases[0].url_with(standby));
        let mut fleet = Self {
            ports: [free_port(), free_port()],
            replicas: Vec::new(),
            url,
            databases,
            lost_histories: Vec::new(),
        };
        fleet.replicas = fleet.ports.map(|port| fleet.serve(port)).into();
        fleet
    }

    pub fn database(&self) -> &Database {
        &self.databases[0]
    }

    fn serve(&self, port: u16) -> Server {
        let address = format!("127.0.0.1:{port}");
        Server::launch(&mut allot(&["serve", "--database", &self.url, "--listen", &address]))
            .unwrap()
    }

    fn restart(&mut self, replica: usize) {
        drop(self.replicas.remove(replica));
        self.replicas.insert(replica, self.serve(self.ports[replica]));
    }

    /// Returns once the cause is gone again.
    pub fn suffer(&mut self, fault: Fault, rng: &mut Rng) {
        let victim = rng.usize(..2);
        // Now and then it outlasts every time-out.
        let lasting =
            Duration::from_millis(if rng.u8(..100) == 0 { 6_000 } else { rng.u64(..400) });
        let database = self.database();
        match fault {
            Fault::KillReplica => self.restart(victim),
            Fault::FreezeReplica => {
                self.replicas[victim].process.signal("STOP");
                sleep(lasting);
                self.replicas[victim].process.signal("CONT");
            }
            Fault::LockTables => {
                let _blocked = database.block_writes();
                sleep(lasting);
            }
            Fault::Restore | Fault::RestoreOlder => {
                let older = matches!(fault, Fault::RestoreOlder).then(|| database.export());
                sleep(Duration::from_millis(200));
                let mut blocked = database.block_writes();
                let newest = database.export();
                blocked.sql("DROP TABLE pool_heads; DROP TABLE pool_generations; COMMIT").unwrap();
                sleep(lasting);
                database.import(older.as_ref().unwrap_or(&newest)).ok();
                self.lost_histories.extend(older.and(Some(newest)));
            }
            Fault::AlterRow => {
                self.damage("UPDATE pool_generations SET actor = 'x'", victim, lasting)
            }
            Fault::RaiseFormat => {
                self.damage("UPDATE pool_generations SET format = 99", victim, lasting)
            }
            Fault::DeleteRow => self.damage("DELETE FROM pool_generations", victim, lasting),
            Fault::DeleteHead => self.damage("DELETE FROM pool_heads", victim, lasting),
            Fault::CrashDatabase => {
                database.crash().ok();
                database.start();
            }
            Fault::FreezeDatabase => {
                let _frozen = database.freeze();
                sleep(lasting);
            }
            Fault::FailOver => {
                database.await_standby();
                database.stop();
                self.databases.swap(0, 1);
                self.databases[0].promote();
                self.databases[1].follow(&self.databases[0]);
            }
        }
    }

    /// Applies a statement to the newest version, restarts a replica so that it holds an older one
    /// than its watchers have, and mends the damage.
    fn damage(&mut self, statement: &str, victim: usize, lasting: Duration) {
        let saved = "WHERE version = (SELECT version FROM saved)";
        self.database().tamper(&format!(
            "CREATE TABLE saved AS SELECT * FROM pool_generations ORDER BY version DESC LIMIT 1;
             {statement} {saved}"
        ));
        self.restart(victim);
        sleep(lasting);
        self.database().tamper(&format!(
            "DELETE FROM pool_generations {saved}; INSERT INTO pool_generations SELECT * FROM saved;
             INSERT INTO pool_heads (pool, version, digest) SELECT pool, version, digest FROM saved WHERE TRUE ON CONFLICT DO NOTHING;
             DROP TABLE saved"
        ));
    }
}

impl Drop for Fleet {
    /// A failure is hard to repeat, so it shows what the replicas last complained of.
    fn drop(&mut self) {
        for replica in self.replicas.iter().filter(|_| std::thread::panicking()) {
            let log = replica.log();
            let complaints = log.lines().rev().filter(|line| !line.contains(r#""INFO""#));
            complaints.take(10).for_each(|line| eprintln!("{}: {line}", replica.url));
        }
    }
}
