"""`contrail scan dags`. `contrail.code.dags` reads the files, and this names what it finds as a run would."""
